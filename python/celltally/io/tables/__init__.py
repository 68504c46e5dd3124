"""Text tables and workbooks."""
