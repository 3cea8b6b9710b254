"""The WSGI app: `gunicorn exactsend.wsgi`."""

import os

from django.core.wsgi import get_wsgi_application

from exactsend.database import tune_sessions

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exactsend.settings")

application = get_wsgi_application()
tune_sessions()
