"""The WSGI app: `gunicorn exactsend.wsgi`."""

import os

from django.core.wsgi import get_wsgi_application

from exactsend.database import limit_idle_transactions

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "exactsend.settings")

application = get_wsgi_application()
limit_idle_transactions()
