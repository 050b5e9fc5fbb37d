"""The C and shell sources of the stand-in ROCm."""

PRELUDE = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* True in about this share of the calls. */
static int chance(double share) {
    unsigned value = 0;
    return getentropy(&value, sizeof value) == 0 && value / 4294967296.0 < share;
}
"""

# Agent 1 is the CPU and agent 2 the GPU. SUPPORTS_GPU is defined before this.
HSA = r"""
typedef struct { unsigned long handle; } hsa_agent_t;
int hsa_init(void) { return 0; }
int hsa_shut_down(void) { return 0; }

int hsa_iterate_agents(int (*visit)(hsa_agent_t, void *), void *data) {
    const char *pretend = getenv("STANDIN_GPU");
    int gpu = SUPPORTS_GPU && (access("/dev/kfd", F_OK) == 0 || (pretend && !strcmp(pretend, "1")));
    int status = visit((hsa_agent_t){1}, data);
    return status || !gpu ? status : visit((hsa_agent_t){2}, data);
}

int hsa_agent_get_info(hsa_agent_t agent, int attribute, void *value) {
    if (attribute == 0) strncpy(value, agent.handle == 2 ? "gfx803" : "Stand-in CPU", 64);
    else if (attribute == 17) *(int *)value = agent.handle == 2;
    else return 0x1001; /* HSA_STATUS_ERROR_INVALID_ARGUMENT */
    return 0;
}
"""

ROCMINFO = r"""
#include <stdio.h>
typedef struct { unsigned long handle; } hsa_agent_t;
int hsa_init(void), hsa_shut_down(void), hsa_agent_get_info(hsa_agent_t, int, void *);
int hsa_iterate_agents(int (*)(hsa_agent_t, void *), void *);

static int show(hsa_agent_t agent, void *data) {
    char name[64];
    int device;
    hsa_agent_get_info(agent, 0, name);
    hsa_agent_get_info(agent, 17, &device);
    printf("*******\nAgent %lu\n*******\n  Name:                    %s\n", agent.handle, name);
    printf("  Device Type:             %s\n", device ? "GPU" : "CPU");
    return 0;
}

int main(void) {
    hsa_init();
    puts("==========\nHSA Agents\n==========");
    hsa_iterate_agents(show, NULL);
    puts("*** Done ***");
    return hsa_shut_down();
}
"""

# A driver for its tree's clang. `to_root` and `llvm` are set before this.
HIPCC = r"""
root=$(cd "$(dirname "$(readlink -f "$0")")/$to_root" && pwd)
exec "$root/$llvm/bin/clang" -I"$root/include" -L"$root/lib" "$@"
"""

# Compiles HIP, CUDA and C++ sources as C. `to_root` and `flags` are set before this.
# As the real one does, it looks for the device libraries nowhere else once a variable names a place.
CLANG = r"""
here=$(dirname "$(readlink -f "$0")")
bitcode=$here/$to_root/amdgcn/bitcode
[ -d "$bitcode" ] || bitcode=$here/../amdgcn/bitcode
[ -z "$ROCM_PATH" ] || bitcode=$ROCM_PATH/amdgcn/bitcode
for argument do
    shift
    case $argument in
        --version) echo "clang version 11.0.0 (stand-in)"; exit ;;
        --offload-arch=* | --amdgpu-target=* | -std=*++*) ;;
        *.hip | *.cu | *.cpp) set -- "$@" -xc "$argument" -xnone ;;
        *) set -- "$@" "$argument" ;;
    esac
done
if [ ! -f "${HIP_DEVICE_LIB_PATH:-$bitcode}/ocml.bc" ]; then
    echo "clang: error: cannot find ROCm device library" >&2
    exit 1
fi
exec cc $flags "$@"
"""

MEAN_OF_NOTHING = "volatile double sum = 0, count = 0; return sum / count;"


def no_binary_for_gpu(line: int) -> str:
    # The misspelling is HIP's own.
    message = r"guarantee(false && \"hipErrorNoBinaryForGpu: Coudn't find binary for current devices!\")"
    return (
        rf'fputs("/src/external/hip-on-vdi/rocclr/hip_code_object.cpp:{line}: {message}\n", stderr); abort();'
    )
