"""Probe sets, layer-wise probes and saturation layers."""
