"""StreetPhys: how a street feels to walk along, and what a change to it would do."""
