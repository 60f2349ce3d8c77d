from django.core.management import BaseCommand

import latchwork as lw
from latchwork.integrations.django import guard_command


class Command(BaseCommand):
    def add_arguments(self, parser):
        parser.add_argument("shop")

    @guard_command(lw.lock("restock:{options[shop]}", wait=0))
    def handle(self, *args, **options):
        return lw.current().key
