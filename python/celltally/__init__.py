"""Cell type fractions in bulk RNA-seq, from a labelled single-cell reference."""
