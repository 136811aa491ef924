"""Images, masks, mixed actions and SAC."""
