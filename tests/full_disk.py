import contextlib
import resource


@contextlib.contextmanager
def files_limited_to(size):
    """Writes beyond `size` bytes fail, here and in child processes, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
