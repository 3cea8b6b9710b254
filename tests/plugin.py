"""`--database-only`, for a second pass over the suite on another database, and the order of the files."""

pytest_plugins = ["tests.servers"]

DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "installation"}


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="leave out the tests that touch no database")


def touches_database(item):
    marked = item.get_closest_marker("django_db") or item.get_closest_marker("real_servers")
    return bool(marked or DATABASE_FIXTURES.intersection(item.fixturenames))


def starts_processes(item):
    return bool(item.get_closest_marker("real_servers") or {"installation", "stage", "chromium"} & {*item.fixturenames})


def pytest_collection_modifyitems(config, items):
    # Slow files first, or one runner would still be at them when the others have finished.
    slow = {item.path for item in items if starts_processes(item)}
    items.sort(key=lambda item: item.path not in slow)
    if config.getoption("--database-only"):
        config.hook.pytest_deselected(items=[item for item in items if not touches_database(item)])
        items[:] = filter(touches_database, items)
