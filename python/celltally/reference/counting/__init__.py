"""From cells to their moments: the pass over them, its checks, and the joining of sources."""
