// Runs an x86 guest that only loops, in real mode and so as its kernel, for half a second.
#include <fcntl.h>
#include <linux/kvm.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static void on_alarm(int signal) { (void)signal; }

__attribute__((noinline)) int run_guest(int cpu) {
  ualarm(500000, 0);
  return ioctl(cpu, KVM_RUN, 0) == 0;  // Only the alarm should end it.
}

int main(void) {
  unsigned char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  page[0xff0] = 0xeb;  // A jump to itself, where a CPU starts.
  page[0xff1] = 0xfe;
  const struct kvm_userspace_memory_region memory = {
      .guest_phys_addr = 0xfffff000, .memory_size = 4096, .userspace_addr = (size_t)page};
  const int machine = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);
  if (ioctl(machine, KVM_SET_USER_MEMORY_REGION, &memory) != 0) return perror("KVM"), 1;
  signal(SIGALRM, on_alarm);
  return run_guest(ioctl(machine, KVM_CREATE_VCPU, 0)) ? 1 : 0;
}
