"""EEG bands, heartbeats, HRV and sound levels: arrays in, arrays out.

SciPy is imported by its top name, so that its slow parts load on first use: a meter's log needs none.
"""
