"""Recurrent cores, the encoder and the heads."""
