import copy
import email.utils
import os
import pickle
import ssl
import time

import httpx
import pytest
import trustme
from goodmem import AsyncGoodmem, Goodmem
from goodmem_core import GoodMemStore
from goodmem_core.errors import GoodMemError, GoodMemInputError
from goodmem_core.inputs.scope import Scope
from goodmem_core.resources import memories, models, spaces
from goodmem_core.transport import retries
from goodmem_core.transport.connection import Connection

from testkit import everything_in, shared
from testkit.server import KEY, Server


def ping(connection):
    return len(models.list_embedders(connection, 10))


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(retries, "pause", asked.append)
    return asked


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/", " \n"])
def test_pasted_settings_are_tidied(server, suffix):
    assert ping(Connection(f" {server.url}{suffix}", f" {KEY}\r\n")) == 1


@pytest.mark.parametrize("variable", ["GOODMEM_BASE_URL", "GOODMEM_API_KEY"])
def test_a_missing_setting_names_its_variable(server, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(GoodMemInputError, match=variable):
        Connection()


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": KEY},
        {"base_url": f"https://me:{KEY}@127.0.0.1"},
        {"base_url": "http://127.0.0.1:port"},
        {"base_url": ""},
        {"api_key": ""},
        {"api_key": f"{KEY}\nx-admin: 1"},
        {"api_key": f"“{KEY}”"},
        {"timeout": 0},
        {"timeout": None},
        {"max_retries": -1},
        {"verify_ssl": ""},
        {"client": Goodmem("http://127.0.0.1", "other"), "api_key": KEY},
        {"client": AsyncGoodmem("http://127.0.0.1", KEY)},
    ],
)
def test_an_unusable_setting_is_refused_without_showing_the_key(server, options):
    with pytest.raises(GoodMemInputError) as caught:
        Connection(**options)
    assert KEY not in everything_in(caught.value)


def test_objects_with_the_same_settings_share_a_socket(server):
    for _ in range(5):
        ping(Connection())
    assert len(server.peers) == 1


def test_a_different_key_is_never_served_by_a_pooled_client(server):
    ping(Connection())
    with pytest.raises(GoodMemError, match="GOODMEM_API_KEY") as caught:
        ping(Connection(api_key="another-key"))
    assert (caught.value.status_code, len(server.requests)) == (401, 2)


def test_an_injected_client_is_used_as_it_is(server):
    http = httpx.Client(base_url=server.url, headers={"x-api-key": KEY})
    connection = Connection(client=Goodmem(http_client=http))
    assert ping(copy.deepcopy(connection)) == 1
    assert not http.is_closed
    http.close()
    with pytest.raises(GoodMemError, match="closed"):
        ping(connection)


def test_an_injected_clients_bad_key_is_not_shown(server):
    with Goodmem(server.url, f"{KEY}\n") as sdk, pytest.raises(GoodMemError) as caught:
        ping(Connection(client=sdk))
    assert KEY not in everything_in(caught.value)


@pytest.mark.parametrize("fault", ["redirect", "html"])
def test_a_foreign_reply_is_no_success_through_an_injected_client(server, space, fault):
    memory_id = server.add(space, "text")
    with Goodmem(server.url, KEY) as sdk:
        connection = Connection(client=sdk)
        server.fail(fault, route="delete_space")
        server.fail(fault, route="delete_memory")
        server.fail(fault, 9, route="retrieve")
        for operation in (
            lambda: GoodMemStore(space, client=sdk).search("text", 1),
            lambda: memories.delete_memory(connection, Scope(), memory_id),
            lambda: spaces.delete_space(connection, Scope(), space),
        ):
            with pytest.raises(GoodMemError, match="not GoodMem's"):
                operation()
        assert spaces.delete_space(connection, Scope(), space) == space


def test_another_servers_404_is_not_a_missing_memory(server, space):
    with pytest.raises(GoodMemError, match="base_url") as caught:
        memories.delete_memory(Connection(f"{server.url}/app"), Scope(), server.add(space, "text"))
    assert caught.value.code == "not_goodmem"


def test_a_loaded_connection_reads_the_environment_again(server, monkeypatch):
    saved = pickle.dumps(Connection())
    assert KEY.encode() not in saved
    with Server() as other:
        monkeypatch.setenv("GOODMEM_BASE_URL", other.url)
        ping(pickle.loads(saved))
        assert (len(server.requests), len(other.requests)) == (0, 1)


@pytest.mark.parametrize("given", ["base_url", "api_key", "client"])
def test_the_environments_key_goes_only_to_the_environments_address(server, monkeypatch, given):
    own = {"base_url": server.url, "api_key": KEY, "client": Goodmem(server.url, KEY)}
    saved = pickle.dumps(Connection(**{given: own[given]}))
    assert KEY.encode() not in saved
    assert ping(pickle.loads(saved)) == 1
    monkeypatch.setenv("GOODMEM_BASE_URL", "http://127.0.0.1:1")
    with pytest.raises(GoodMemInputError, match=f"saved for {server.url}"):
        ping(pickle.loads(saved))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "requests"), [(400, 1), (403, 1), (500, 1), (429, 4), (502, 4), (504, 4)]
)
def test_only_passing_failures_are_retried(server, connection, status, requests):
    server.fail(status, 99)
    with pytest.raises(GoodMemError) as caught:
        ping(connection)
    assert len(server.requests) == requests
    copied = pickle.loads(pickle.dumps(caught.value))
    assert (copied.status_code, str(copied)) == (status, str(caught.value))
    assert "Injected failure" in copied.body


def test_max_retries_sets_the_attempts(server):
    server.fail(503, 99)
    with pytest.raises(GoodMemError):
        ping(Connection(max_retries=0))
    assert len(server.requests) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(server, connection, pauses, as_date):
    value = email.utils.formatdate(time.time() + 40, usegmt=True) if as_date else "40"
    server.fail(429, headers={"Retry-After": value})
    assert ping(connection) == 1
    assert 30 < max(pauses) < 41


def test_a_very_long_retry_after_is_reported_at_once(server, connection):
    server.fail(429, headers={"Retry-After": "3600"})
    with pytest.raises(GoodMemError) as caught:
        ping(connection)
    assert (caught.value.retry_after, len(server.requests)) == (3600, 1)


def test_a_recorded_validation_error_names_its_fields(server, connection):
    server.fail(shared("captures/error_400.json").read_bytes(), status=400)
    with pytest.raises(GoodMemError, match="embedderId: Invalid embedder ID format"):
        ping(connection)


def test_a_self_signed_server_needs_its_ca_file(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Server(tls=context) as server:
        with pytest.raises(GoodMemError, match="verify_ssl to the path of its CA file"):
            ping(Connection(server.url, KEY))
        with pytest.raises(GoodMemInputError, match="not a readable PEM"):
            ping(Connection(server.url, KEY, tmp_path / "missing.pem"))
        assert not server.requests
        assert ping(Connection(server.url, KEY, tmp_path / "ca.pem")) == 1
        assert ping(Connection(server.url, KEY, False)) == 1


def test_an_injected_client_is_refused_in_another_process(server, monkeypatch):
    connection = Connection(client=Goodmem(server.url, KEY))
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(GoodMemError, match="fork"):
        ping(connection)
