"""Language models: from a config.json to parameters, bytes and FLOPs. Nothing here prints."""
