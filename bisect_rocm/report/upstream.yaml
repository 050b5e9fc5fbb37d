# Where each component's source lives, under github.com/ROCm.
#
#   the key      its name in the issue template's "ROCm Component", and its own repository unless `history` says otherwise
#   components   our names for it, if they are not the key in lower case
#   now          the repository that holds it today and takes its issues, if it has moved
#   history      its repository from each release on, until the move
#   folders      where it lives in a repository of many, besides projects/ and its name
rocBLAS: {now: rocm-libraries, components: [rocblas, amdrocm-blas], folders: [shared/tensile]}
hipBLAS: {now: rocm-libraries}
hipBLASLt: {now: rocm-libraries, folders: [shared/origami, shared/rocroller]}
rocSPARSE: {now: rocm-libraries, components: [rocsparse, amdrocm-sparse]}
hipSPARSE: {now: rocm-libraries}
hipSPARSELt: {now: rocm-libraries}
rocSOLVER: {now: rocm-libraries, components: [rocsolver, amdrocm-solver]}
hipSOLVER: {now: rocm-libraries}
rocFFT: {now: rocm-libraries, components: [rocfft, amdrocm-fft]}
hipFFT: {now: rocm-libraries}
rocRAND: {now: rocm-libraries, components: [rocrand, amdrocm-rand]}
hipRAND: {now: rocm-libraries}
rocPRIM: {now: rocm-libraries}
hipCUB: {now: rocm-libraries}
rocThrust: {now: rocm-libraries}
MIOpen: {now: rocm-libraries, components: [miopen, miopen-hip, amdrocm-dnn]}
clr:
  now: rocm-systems
  components: [hip, hip-runtime, hip-runtime-amd, hip-rocclr, hip-hcc, hip-base, amdrocm-runtime]
  history: {"0.0": HIP, "4.5": hipamd, "5.6": clr}
  folders: [projects/hip, projects/hipother]
ROCR-Runtime: {now: rocm-systems, components: [hsa-rocr, hsa-rocr-dev, rocr-runtime]}
ROCT-Thunk-Interface: {now: rocm-systems, components: [hsakmt-roct, hsakmt], folders: [projects/rocr-runtime]}
rccl: {now: rocm-systems, components: [rccl, amdrocm-rccl]}
rocminfo: {now: rocm-systems}
rocm-core: {now: rocm-systems}
rocm_smi_lib: {now: rocm-systems, components: [rocm-smi-lib, rocm-smi-lib64]}
roctracer: {now: rocm-systems}
llvm-project: {components: [llvm, llvm-amdgpu, rocm-llvm, amdrocm-llvm], folders: [llvm, clang, lld, amd, compiler/amd-llvm]}
ROCm-CompilerSupport:
  components: [comgr]
  folders: [amd/comgr, compiler/amd-llvm]
  history: {"0.0": ROCm-CompilerSupport, "6.1": llvm-project}
ROCm-Device-Libs:
  folders: [amd/device-libs, compiler/amd-llvm]
  history: {"0.0": ROCm-Device-Libs, "6.1": llvm-project}
HIPCC:
  folders: [amd/hipcc, compiler/amd-llvm]
  history: {"0.0": HIPCC, "6.1": llvm-project}
AMDMIGraphX: {components: [migraphx]}
