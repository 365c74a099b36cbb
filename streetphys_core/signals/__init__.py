"""EEG bands, heartbeats, HRV and sound levels: arrays in, arrays out."""
