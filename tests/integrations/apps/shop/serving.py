from concurrent.futures import ThreadPoolExecutor

from django.core.asgi import get_asgi_application
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connections

import latchwork as lw

wsgi, asgi = get_wsgi_application(), get_asgi_application()


@lw.lock("start-up")  # So the client is in use before the fork.
def migrate():
    call_command("migrate", run_syncdb=True, verbosity=0)
    connections.close_all()


with ThreadPoolExecutor() as pool:  # uvicorn imports this on its event loop.
    pool.submit(migrate).result()
