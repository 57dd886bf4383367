"""Where runs live on disk. Standard library only, so that polling a run starts fast."""
