// linux/kfd_ioctl.h includes a DRM header that Debian ships apart, and needs only these types from it.
#include <linux/types.h>
