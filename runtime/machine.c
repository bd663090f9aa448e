#include "machine.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "files.h"
#include "text.h"

static ks_machine cpu = {.device = "cpu", .features = " "};

static void add_feature(const char *name) {
  const size_t used = strlen(cpu.features);
  snprintf(cpu.features + used, sizeof cpu.features - used, "%s ", name);
}

#if defined(__x86_64__)
#include <cpu_features/cpuinfo_x86.h>
#include <cpuid.h>

static void detect(void) {
  const X86Info info = GetX86Info();
  int length = (int)strlen(info.brand_string);
  while (length && info.brand_string[length - 1] == ' ') length--;
  snprintf(cpu.model, sizeof cpu.model, "%.*s (family %d, model %d)", length, info.brand_string, info.family,
           info.model);
  add_feature("x86_64");
  for (int i = 0; i < X86_LAST_; i++)
    if (GetX86FeaturesEnumValue(&info.features, i)) add_feature(GetX86FeaturesEnumName(i));
  unsigned eax, unused;  // cpu_features 0.7 does not know AVX-VNNI
  if (info.features.avx2 && __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) && eax & bit_AVXVNNI)
    add_feature("avx_vnni");
}
#elif defined(__aarch64__)
#include <cpu_features/cpuinfo_aarch64.h>

static void detect(void) {
  const Aarch64Info info = GetAarch64Info();
  snprintf(cpu.model, sizeof cpu.model, "Arm (implementer %#x, part %#x)", info.implementer, info.part);
  add_feature("aarch64");
  for (int i = 0; i < AARCH64_LAST_; i++)
    if (GetAarch64FeaturesEnumValue(&info.features, i)) add_feature(GetAarch64FeaturesEnumName(i));
}
#else
#error "kernsmith runs on x86-64 and AArch64"
#endif

const ks_machine *ks_cpu(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, detect);
  return &cpu;
}

bool ks_has_feature(const ks_machine *machine, const char *feature) {
  return strstr(machine->features, ks_format(" %s ", feature).text);
}

// The number at a place in a cgroup's file: 0 for "max" or no file, and -1 for version 1's "no limit".
static long cgroup_number(const char *folder, const char *file, int place) {
  AUTO_FREE char *text = ks_read_file(ks_format("%s/%s", folder, file).text, 256, NULL);
  const char *at = text && place ? strchr(text, ' ') : text;
  return at ? strtol(at, NULL, 10) : 0;
}

// The tightest quota from a group up to the root, in whole CPUs.
static int cgroup_limit(const char *group, bool version_2, int limit) {
  const char *root = version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  ks_text folder = ks_format("%s%s", root, group);
  for (; strlen(folder.text) >= strlen(root); *strrchr(folder.text, '/') = '\0') {
    const long quota = cgroup_number(folder.text, version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0) continue;
    const long period = cgroup_number(folder.text, version_2 ? "cpu.max" : "cpu.cfs_period_us", version_2);
    if (period > 0) limit = (int)MIN(limit, MAX(1, quota / period));
  }
  return limit;
}

int ks_default_threads(void) {
  int threads = MIN(omp_get_max_threads(), omp_get_num_procs());
  AUTO_FREE char *groups = ks_read_file("/proc/self/cgroup", 1 << 16, NULL);
  ks_text line;  // "id:controllers:path", with no controllers in version 2
  for (const char *rest = groups; ks_next_entry(&rest, '\n', &line);) {
    const char *path = strstr(line.text, ":/");
    const bool version_2 = !strncmp(line.text, "0::", 3);
    if (path && (version_2 || strstr(line.text, "cpu,") || strstr(line.text, "cpu:")))
      threads = cgroup_limit(path + 1, version_2, threads);
  }
  return threads;
}
