"""Task files and settings in, a validated plan out."""
