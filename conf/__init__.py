"""The default settings and presets, shipped as `rtd3.conf`."""
