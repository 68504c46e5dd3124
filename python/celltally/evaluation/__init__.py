"""Simulation, validation and scores."""
