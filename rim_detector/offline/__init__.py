"""Bags, tables and reports."""
