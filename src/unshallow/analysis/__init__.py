"""Channels, regions, latencies and group statistics: tables in, tables out."""
