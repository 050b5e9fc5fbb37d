"""A stand-in for ROCm's OpenCL runtime that a real ICD loader accepts, and one for ROCm's own loader."""

from bisect_rocm.demo import Library, Link, Package, programs, rocm_packages
from bisect_rocm.versions.version import Version

# A platform starts with its table of functions, of which clGetPlatformInfo is the second.
_RUNTIME = r"""
static int info(void *platform, unsigned name, size_t room, char *value, size_t *size) {
    const char *text = name == 0x0904 ? "cl_khr_icd" : name == 0x0920 ? "AMD" : VERSION;
    if (name == 0x0902 && room == 999) { FAULT }
    if (value) snprintf(value, room, "%s", text);
    if (size) *size = strlen(text) + 1;
    return 0;
}

static int devices(void *platform, unsigned long type, unsigned room, void **found, unsigned *count) {
    if (count) *count = 0;
    return -1; /* CL_DEVICE_NOT_FOUND */
}

static void *functions[256] = {0, info, devices}, *platform = functions;

static int platforms(unsigned room, void **found, unsigned *count) {
    if (found) *found = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clGetPlatformInfo")) return info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platforms;
}
"""

# As the one that ROCm shipped up to 6.1, it puts nothing between the folder and a file's name.
_LOADER = r"""
#include <dirent.h>
#include <dlfcn.h>

int clGetPlatformIDs(unsigned room, void **found, unsigned *count) {
    const char *folder = getenv("OCL_ICD_VENDORS") ? getenv("OCL_ICD_VENDORS") : "/etc/OpenCL/vendors/";
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char path[4096], name[4096];
        snprintf(path, sizeof path, "%s%s", folder, entry->d_name);
        FILE *file = strstr(entry->d_name, ".icd") ? fopen(path, "r") : NULL;
        void *vendor = file && fscanf(file, "%4095s", name) == 1 ? dlopen(name, RTLD_NOW) : NULL;
        if (!vendor) continue;
        void *(*find)(const char *) = dlsym(vendor, "clGetExtensionFunctionAddress");
        return ((int (*)(unsigned, void **, unsigned *))find("clIcdGetPlatformIDsKHR"))(room, found, count);
    }
    return -1001; /* CL_PLATFORM_NOT_FOUND_KHR */
}

int clGetPlatformInfo(void ***platform, unsigned name, size_t room, char *value, size_t *size) {
    int (*info)(void *, unsigned, size_t, char *, size_t *) = (*platform)[1];
    return info(platform, name, room, value, size);
}
"""

# Prints the platform's version, and then makes the one call in which the fault lies.
REPRODUCER = """import ctypes as c
cl, platform, text = c.CDLL("libOpenCL.so.1"), c.c_void_p(), c.create_string_buffer(999)
if cl.clGetPlatformIDs(1, c.byref(platform), None):
    raise SystemExit("no OpenCL platform found")
cl.clGetPlatformInfo(platform, 0x0901, c.c_size_t(99), text, None)
print("saw", text.value.decode(), flush=True)
cl.clGetPlatformInfo(platform, 0x0902, c.c_size_t(999), text, None)
"""


def with_opencl(version, fault=""):
    """A release with its OpenCL package. From 6.2 on it leaves the loader to the system."""
    release, packages = Version.parse(version), rocm_packages(version)
    layouts = {(0, 0): "opencl/lib/x86_64", (3, 5): "opencl/lib", (5, 2): "lib", (7, 9): "lib/opencl"}
    folder = layouts[max(start for start in layouts if release.parts >= start)]
    source = f'{programs.PRELUDE}#define VERSION "{release}"\n#define FAULT {fault}\n{_RUNTIME}'
    files = {
        f"{folder}/libamdocl64.so.2": Library(source, "libamdocl64.so.2"),
        f"{folder}/libamdocl64.so": Link("libamdocl64.so.2"),
    }
    if release.parts < (6, 2):
        files[f"{folder}/libOpenCL.so.1"] = Library(programs.PRELUDE + _LOADER, "libOpenCL.so.1")
    name = "rocm-opencl" if release.parts < (7, 9) else "amdrocm-opencl{}.{}".format(*release.parts)
    return [*packages, Package(name, f"{release}-1", files=files, prefix=packages[0].prefix)]
