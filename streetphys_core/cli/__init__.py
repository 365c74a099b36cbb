"""The streetphys command."""
