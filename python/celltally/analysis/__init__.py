"""What follows the fractions: simulation, validation, scores and statistics."""
