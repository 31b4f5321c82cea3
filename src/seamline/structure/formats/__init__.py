"""Data and markup, each read by a short scanner that stays linear on any input."""
