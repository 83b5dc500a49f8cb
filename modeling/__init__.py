"""Everything that a saved folder holds. The Hub copies these files, so they import only their siblings."""
