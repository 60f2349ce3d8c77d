"""Guards on every kind of view, and refusals under handlers that catch all errors."""

import django
from django import test
from django.db import transaction
from django.http import JsonResponse
from django.urls import path
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import never_cache
from ninja import NinjaAPI
from rest_framework import views, viewsets
from rest_framework.response import Response

import latchwork as lw
from latchwork.integrations.django import RequestLimit, client_address, locked_atomic
from tests.integrations.apps.shop.cases.common import WithDatabases, lock, raises, take
from tests.integrations.apps.shop.models import Sale

OURS = "latchwork.integrations.django.LatchworkMiddleware"

order = lw.lock("{request.method}:{pk}", wait=0)


def held():
    return JsonResponse({"key": lw.current().key})


class Method(View):
    @order
    def put(self, request, *args, **kwargs):
        return held()


class Bare(View):
    @lw.lock(lambda request, pk: f"{request.method}:{pk}", wait=0)
    def put(self, *args, **kwargs):
        return held()


class Decorated(View):
    @method_decorator([order, never_cache])
    def put(self, request, pk):
        return held()


class Atomic(View):
    @method_decorator(locked_atomic(order))
    def put(self, request, pk):
        return held()


class Plain(View):
    def put(self, request, pk):
        return held()


class Async(View):
    async def put(self, request, pk):
        return held()


@method_decorator(order, name="dispatch")
class Dispatched(Plain):
    pass


@method_decorator(order, name="dispatch")
class AsyncDispatched(Async):
    pass


@method_decorator(order, name="put")
class AsyncDecorated(Async):
    pass


class Open:
    authentication_classes = permission_classes = ()

    def perform_authentication(self, request):
        pass


class Orders(Open, viewsets.ViewSet):
    @order
    def update(self, request, *args, **kwargs):
        return held()

    def replace(self, request, pk):
        return held()


VIEWS = {
    **{kind.__name__: kind.as_view() for kind in (Method, Bare, Decorated, Atomic, Dispatched)},
    "AsyncDispatched": AsyncDispatched.as_view(),
    "as_view": order(Plain.as_view()),
    "async_as_view": order(Async.as_view()),
    "viewset": Orders.as_view({"put": "update"}),
    "viewset_as_view": order(Orders.as_view({"put": "replace"})),
}
if django.VERSION >= (5, 2):  # Before, method_decorator made an async method a plain one.
    VIEWS["AsyncDecorated"] = AsyncDecorated.as_view()


class LogIn(Open, views.APIView):
    @lw.rate_limit(client_address, "2/hour", cost=lambda request: int(request.GET.get("n", 1)))
    def get(self, request):
        return Response()

    @lw.rate_limit("login:{request.data[username]}", "100/hour")
    def post(self, request):
        return Response()

    @lw.rate_limit(lambda request: request.data["username"], "100/hour")
    def put(self, request):
        return Response()


class Sell(Open, views.APIView):
    def get(self, request):
        Sale.objects.create(id=1)
        take()
        raise ZeroDivisionError


class SellAndCatch(Sell):
    def handle_exception(self, error):
        return Response(status=500)


def catch_all(error, context):
    return Response(status=500)


def catch_busy(error, context):
    return Response(status=423)


class CatchAll:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)

    def process_exception(self, request, error):
        return JsonResponse({}, status=500)


def locking(get_response):
    return lock(lambda request: get_response(request))


api = NinjaAPI()
api.add_exception_handler(Exception, lambda request, error: JsonResponse({}, status=500))


@api.get("/search")
@lw.lock("{q}", wait=0)
def search(request, q: str | None = None):
    raise ZeroDivisionError


urlpatterns = [
    *(path(f"{name}/<int:pk>", transaction.non_atomic_requests(v)) for name, v in VIEWS.items()),
    path("login", LogIn.as_view()),
    path("sell", Sell.as_view()),
    path("sell-and-catch", SellAndCatch.as_view()),
    path("ninja/", api.urls),
]


@test.override_settings(ROOT_URLCONF=__name__)
class Views(WithDatabases, test.TransactionTestCase):
    def status(self, path):
        return self.client.get(path).status_code

    def test_a_name_works_on_any_view(self):
        self.box.hold_elsewhere("PUT:7")
        for name in VIEWS:
            with self.subTest(name):
                assert self.client.put(f"/{name}/1").json() == {"key": "latchwork:lock:PUT:1"}
                assert self.client.put(f"/{name}/7").status_code == 409

    async def test_a_name_works_on_any_view_under_asgi(self):
        self.box.hold_elsewhere("PUT:7")
        for name in VIEWS:
            responses = [await self.async_client.put(f"/{name}/{pk}") for pk in (1, 7)]
            assert [response.status_code for response in responses] == [200, 409], name

    def test_a_name_and_a_cost_get_the_request_of_a_method(self):
        queries = ["n=3", "n=", "n=2", ""]
        assert [self.status(f"/login?{query}") for query in queries] == [400, 400, 200, 429]

    def test_a_body_without_a_usable_value_is_400(self):
        for send in (self.client.post, self.client.put):
            assert send("/login", {"username": "ada"}, "application/json").status_code == 200
            for value in ("", None, [], {}, "\ud800"):
                assert send("/login", {"username": value}, "application/json").status_code == 400
            assert send("/login", {}, "application/json").status_code == 400
        assert self.client.post("/login", [1], "application/json").status_code == 400
        assert self.client.post("/login", {"username": ""}).status_code == 400
        assert self.client.post("/login").status_code == 400

    def test_a_refusal_passes_a_catch_all_and_rolls_back(self):
        for path_, settings in [
            ("/sell", {"REST_FRAMEWORK": {"EXCEPTION_HANDLER": f"{__name__}.catch_all"}}),
            ("/sell-and-catch", {}),
            ("/sell", {"MIDDLEWARE": [OURS, f"{__name__}.CatchAll"]}),
        ]:
            with self.subTest(settings), self.settings(**settings):
                with self.box.hold_elsewhere("a"):
                    assert test.Client().get(path_).status_code == 409
                assert not Sale.objects.exists()
                assert test.Client().get(path_).status_code == 500
                Sale.objects.all().delete()

    def test_a_handler_that_chooses_a_status_wins(self):
        self.box.hold_elsewhere("a")
        with self.settings(REST_FRAMEWORK={"EXCEPTION_HANDLER": f"{__name__}.catch_busy"}):
            assert self.status("/sell") == 423

    def test_a_refusal_in_another_middleware_keeps_its_status(self):
        self.box.hold_elsewhere("a")
        with self.settings(MIDDLEWARE=[OURS, f"{__name__}.locking"]):
            assert self.status("/login") == 409

    def test_ninja(self):
        self.box.hold_elsewhere("a")
        assert [self.status(f"/ninja/search?{q}") for q in ("q=a", "", "q=b")] == [409, 400, 500]
        with raises(lw.ConfigError, "put the guard below"):

            @lock
            @NinjaAPI(urls_namespace="other").get("/")
            def above(request):
                pass

    async def test_a_cost_may_run_a_query_under_asgi(self):
        limit = RequestLimit("1/hour", cost=lambda request: Sale.objects.count() + 1)
        with self.settings(LATCHWORK={"request_limit": limit}):
            responses = [await self.async_client.get("/login") for _ in range(2)]
        assert [response.status_code for response in responses] == [200, 429]
