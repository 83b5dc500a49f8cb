"""Users' files, public data and simulated load in; datasets and episodes out."""
