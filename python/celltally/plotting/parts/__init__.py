"""What the figures share: the canvas, colours, labels and the reading of their sources."""
