"""The reference: single cells, read once and summarized."""
