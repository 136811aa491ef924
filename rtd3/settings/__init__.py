"""The typed settings. What is known of a key stands on its field, in `schema.py`."""

from rtd3.settings.schema import AlgoSettings, EnvSettings, ModelSettings, Settings, TrainSettings

__all__ = ["AlgoSettings", "EnvSettings", "ModelSettings", "Settings", "TrainSettings"]
