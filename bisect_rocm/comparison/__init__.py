"""Find what differs steadily between the output of two sets of runs. It knows nothing of hunts."""

from bisect_rocm.comparison.contrast import Contrast, contrast
from bisect_rocm.comparison.run_output import Output, read_output
from bisect_rocm.comparison.symptom import Symptom

__all__ = ["Contrast", "Output", "Symptom", "contrast", "read_output"]
