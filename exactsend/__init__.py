"""The Django project. Importing it loads neither the settings nor the Celery app."""

__version__ = "0.1.0"
