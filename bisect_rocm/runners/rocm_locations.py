"""The variables of a user's shell that would lead a program to the installed ROCm, past any other tree."""

ROCM_LOCATIONS = (
    *("HIP_PATH", "HIP_CLANG_PATH", "HIP_ROCCLR_HOME", "HIP_LIB_PATH", "HIP_DEVICE_LIB_PATH", "HSA_PATH"),
    *("DEVICE_LIB_PATH", "ROCM_ROOT", "ROCM_DIR", "ROCBLAS_TENSILE_LIBPATH", "HIPBLASLT_TENSILE_LIBPATH"),
    "OCL_ICD_FILENAMES",
)
