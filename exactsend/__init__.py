"""The Django project. Importing it loads neither the settings nor the Celery app."""
