"""One device from receipt to publication: reorder, clocks, judging and numbering."""
