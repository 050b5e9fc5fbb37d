"""Make a source as a command would."""

from bisect_rocm.net.http import Http
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.sources.source import SourceContext


def context(store=None, *, framework=None, gfx=(), **options):
    return SourceContext(
        options=Options(**options),
        store=store,
        http=Http(),
        progress=Progress(),
        framework=framework,
        gfx=gfx,
    )
