"""Data sets in the layout of NONMEM, in and out."""
