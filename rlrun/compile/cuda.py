"""Running a function on a GPU as one CUDA graph."""

from collections.abc import Callable, Sequence

import torch

from rlrun.compile.cache import CannotBuild
from rlrun.compile.graph import Step
from rlrun.compile.replay import gatherer

_WARM_UPS = 3  # calls in which cuBLAS and autograd make what they cannot during a capture


class CudaGraph:
    def __init__(self, call: Callable[[], None], steps: Sequence[Step]) -> None:
        """The `steps` of an earlier `call` tell what it changes, which the warm-up must not."""
        buffers = {view.buffer for step in steps for view in step.writes if view.buffer}
        before = [(x.storage, x.storage.clone()) for x in buffers if x.storage is not None]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UPS):
                    call()
            with torch.cuda.graph(graph, stream=stream):
                call()
        except RuntimeError as error:
            raise CannotBuild(f"CUDA could not capture it ({error})") from None
        finally:
            torch.cuda.current_stream().wait_stream(stream)
            for storage, content in before:
                storage.copy_(content)
        self.run, self.gatherer = graph.replay, gatherer
