"""What a run leaves behind, and the tables about its samples."""
