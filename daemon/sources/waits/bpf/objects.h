// What a system call acts on: a file, a socket or a futex.
//
// A name takes long to put together, and is too large for a key. So an object has an id, a hash of
// what tells it from any other, and its name is sent to the daemon when that id is first seen.
#pragma once

enum { kUnixFamily = 1, kInetFamily = 2, kInet6Family = 10 };
enum { kFileTypeBits = 0170000, kSocketType = 0140000, kCurrentDirectory = -100 };
enum { kIdsRemembered = 1 << 14, kMostPathSteps = 256, kLongestUnixAddress = 108 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mount {
  struct mount* mnt_parent;
  struct dentry* mnt_mountpoint;
  struct vfsmount mnt;
};
struct in6_addr {
  int unused;
};
struct sock_common {
  __u32 skc_daddr, skc_rcv_saddr;
  __u16 skc_dport, skc_num;
  unsigned short skc_family;
  struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};
struct socket {
  short type;
  struct sock_common* sk;
};
struct unix_address {
  int len;
  struct sockaddr_un {
    unsigned short sun_family;
  } name[1];
};
struct unix_sock {
  struct unix_address* addr;
  struct unix_sock* peer;
};
struct list_head {
  struct list_head* next;
};
struct eventpoll {
  struct list_head rdllist;
};
struct epitem {
  struct list_head rdllink;
  struct {
    struct file* file;
  } ffd;
};
#pragma clang attribute pop

// Where a name is put together. What loops change is kept here, which spares the verifier from
// following each turn.
struct namer {
  __u64 hash;
  struct dentry* dentry;
  struct mount* mount;
  struct object_name name;
  char text[2 * kLongestPath + kLongestFileName];
};

// One for each place in `scratches`.
struct {
  __uint(type, kArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct namer));
} namers SEC(".maps");

// The ids whose names were sent, by their low bits. One that is pushed out is only sent again.
struct {
  __uint(type, kArrayMap);
  __uint(max_entries, kIdsRemembered);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(__u64));
} named SEC(".maps");

struct call {
  __u64 arguments[3];
  __u32 number;
  __u32 is_32_bit;
  __u32 rule;
};

static __always_inline __u32 rule_for(struct wait_control* control, __u64 number, bool is_32_bit) {
  barrier_var(number);
  if (number >= kCallsWithRules) return kOnNothing;
  return is_32_bit ? control->call_rules[1][number] : control->call_rules[0][number];
}

// Of a thread that is in that call.
static __always_inline void read_call(struct call* call, struct wait_control* control,
                                      struct task_struct* task, __u32 number) {
  struct pt_regs* registers = user_registers(task);
  call->number = number;
  call->is_32_bit = IN_32_BIT_SYSCALL(task) != 0;
  call->rule = rule_for(control, number, call->is_32_bit);
  const __u64 native[] = SYSCALL_ARGUMENTS(registers);
  const __u32 narrow[] = SYSCALL_ARGUMENTS_32(registers);
  for (int i = 0; i < 3; ++i) call->arguments[i] = call->is_32_bit ? narrow[i] : native[i];
}

static __always_inline __u64 call_as_object(struct call* call) {
  return (__u64)kCallTag << kTagShift | (call->is_32_bit ? kObjectIs32BitCall : 0) |
         (__u16)call->number;
}

static __always_inline void add_to_hash(struct namer* namer, __u64 word) {
  const __u64 product = (namer->hash ^ word) * 0x9e3779b97f4a7c15ULL;
  namer->hash = product ^ product >> 32;
}

// Null only in the verifier's eyes.
static __always_inline struct namer* begin_name(struct wait_control* control, __u32 slot) {
  struct namer* namer = array_item(&namers, slot);
  if (!namer) return 0;
  __builtin_memset(&namer->name, 0, sizeof namer->name);
  namer->name.mark = kNameMark;
  namer->hash = control->name_seed;
  return namer;
}

static long hash_word_of_text(__u32 index, struct namer** namer) {
  add_to_hash(*namer, ((__u64*)(*namer)->text)[index % (kLongestPath / 8)]);
  return 0;
}

// The first `size` bytes of the text have been filled in.
static __always_inline void take_given_text(struct namer* namer, __u64 size) {
  barrier_var(size);
  if (size >= kLongestPath) return;
  namer->name.given_size = namer->name.size = size;
  __builtin_memset(namer->text + size, 0, 8);
  add_to_hash(namer, size);
  struct namer* context = namer;
  bpf_loop((size + 7) / 8, hash_word_of_text, &context, 0);
}

// Ends the hash. Gives the place that remembers the id, or null if its name was sent.
static __always_inline __u64* finish_id(struct namer* namer) {
  namer->name.id = (__u64)kNameTag << kTagShift | namer->hash >> 2;
  __u64* place = array_item(&named, namer->name.id % kIdsRemembered);
  return place && *place != namer->name.id ? place : 0;
}

static __always_inline void send_name(struct namer* namer, __u64* place) {
  __u64 size = namer->name.size;
  barrier_var(size);
  if (size > sizeof namer->text) return;
  if (!bpf_ringbuf_output(&ring, &namer->name, sizeof namer->name + size, kRingNoWakeup)) {
    *place = namer->name.id;
  }
}

static long climb_path(__u32 step, struct namer** context) {
  struct namer* namer = *context;
  struct dentry* dentry = namer->dentry;
  struct mount* mount = namer->mount;
  if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
    namer->mount = BPF_CORE_READ(mount, mnt_parent);
    namer->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
    if (namer->mount != mount) return 0;
    namer->name.form = kWholePath;
    return 1;
  }
  const void* name = BPF_CORE_READ(dentry, d_name.name);
  __u64 size = namer->name.size;
  barrier_var(size);
  if (size > 2 * kLongestPath) return 1;
  const long added = bpf_probe_read_kernel_str(namer->text + size, kLongestFileName, name);
  if (added <= 0) return 1;
  namer->name.size += added;
  namer->dentry = BPF_CORE_READ(dentry, d_parent);
  if (namer->dentry != dentry) return 0;
  if (step == 0) namer->name.form = kPathless;
  return 1;
}

// The kernel's memory for a file is used again when that is gone, so its address is not enough.
static __noinline __u64 name_path(struct namer* namer, struct path* path) {
  struct dentry* dentry = BPF_CORE_READ(path, dentry);
  void* mount = BPF_CORE_READ(path, mnt);
  struct inode* inode = BPF_CORE_READ(dentry, d_inode);
  if (!dentry) return 0;
  namer->name.inode = BPF_CORE_READ(inode, i_ino);
  add_to_hash(namer, (__u64)dentry);
  add_to_hash(namer, (__u64)mount);
  add_to_hash(namer, (__u64)BPF_CORE_READ(dentry, d_parent));
  add_to_hash(namer, BPF_CORE_READ(dentry, d_name.hash_len));
  add_to_hash(namer, namer->name.inode);
  add_to_hash(namer, BPF_CORE_READ(inode, i_generation));
  __u64* place = finish_id(namer);
  if (place) {
    namer->dentry = dentry;
    namer->mount = mount - bpf_core_field_offset(((struct mount*)0)->mnt);
    namer->name.form = kCutPath;
    struct namer* context = namer;
    bpf_loop(kMostPathSteps, climb_path, &context, 0);
    send_name(namer, place);
  }
  return namer->name.id;
}

static __noinline __u64 name_address(struct namer* namer) {
  const __u64* words = (__u64*)&namer->name;
  for (int i = 0; i < sizeof namer->name / 8; ++i) add_to_hash(namer, words[i]);
  __u64* place = finish_id(namer);
  if (place) send_name(namer, place);
  return namer->name.id;
}

static __always_inline void read_unix_address(struct namer* namer, struct unix_sock* socket) {
  struct unix_address* address = BPF_CORE_READ(socket, peer, addr);
  if (!address) {
    address = BPF_CORE_READ(socket, addr);
    namer->name.form = kLocalSocket;
  }
  __u64 size = BPF_CORE_READ(address, len) - sizeof(__u16);
  barrier_var(size);
  if (size > kLongestUnixAddress) return;
  bpf_probe_read_kernel(namer->text, size, (void*)&address->name + sizeof(__u16));
  take_given_text(namer, size);
  namer->name.inode = 0;
}

static __always_inline void read_inet_address(struct object_name* name, struct sock_common* sk) {
  name->inode = 0;
  name->port = BPF_CORE_READ(sk, skc_dport);
  const bool local = name->port == 0;
  if (local) {
    name->form = kLocalSocket;
    name->port = __builtin_bswap16(BPF_CORE_READ(sk, skc_num));
  }
  if (name->family == kInetFamily) {
    bpf_probe_read_kernel(name->address, 4,
                          local ? (void*)sk + bpf_core_field_offset(sk->skc_rcv_saddr)
                                : (void*)sk + bpf_core_field_offset(sk->skc_daddr));
  } else if (bpf_core_field_exists(sk->skc_v6_daddr)) {
    bpf_probe_read_kernel(name->address, 16,
                          (void*)sk + (local ? bpf_core_field_offset(sk->skc_v6_rcv_saddr)
                                             : bpf_core_field_offset(sk->skc_v6_daddr)));
  }
}

static __always_inline struct socket* socket_of(struct file* file, __u16 mode) {
  return (mode & kFileTypeBits) == kSocketType ? BPF_CORE_READ(file, private_data) : 0;
}

static __noinline __u64 name_file(struct namer* namer, struct file* file) {
  if (!namer || !file) return 0;
  struct inode* inode = BPF_CORE_READ(file, f_inode);
  namer->name.mode = BPF_CORE_READ(inode, i_mode);
  struct socket* socket = socket_of(file, namer->name.mode);
  if (!socket) return name_path(namer, &file->f_path);

  struct sock_common* sk = BPF_CORE_READ(socket, sk);
  namer->name.form = kPeerSocket;
  namer->name.inode = BPF_CORE_READ(inode, i_ino);
  namer->name.socket_type = BPF_CORE_READ(socket, type);
  const __u16 family = namer->name.family = BPF_CORE_READ(sk, skc_family);
  if (family == kInetFamily || family == kInet6Family) {
    read_inet_address(&namer->name, sk);
  } else if (family == kUnixFamily && bpf_core_type_exists(struct unix_sock)) {
    read_unix_address(namer, (struct unix_sock*)sk);
  }
  return name_address(namer);
}

static __noinline struct file* file_of(struct task_struct* task, __u32 descriptor) {
  struct fdtable* table = task->files->fdt;
  struct file* file = 0;
  if (descriptor < table->max_fds) {
    bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor);
  }
  return file;
}

// The rest of these are for the thread that runs this, whose memory they read.
static __noinline __u64 name_given_path(struct namer* namer, struct task_struct* task,
                                        int directory, __u64 path) {
  // Since Linux 6.11, fstat() may pass no path at all.
  const long size = path ? bpf_probe_read_user_str(namer->text, kLongestPath, (void*)path) : 1;
  if (size <= 0) return 0;
  struct file* file = file_of(task, directory);
  if (size == 1) return name_file(namer, file);
  take_given_text(namer, size - 1);
  struct fs_struct* places = BPF_CORE_READ(task, fs);
  struct path* base = &places->root;
  if (namer->text[0] != '/') {
    if (directory != kCurrentDirectory && !file) return 0;
    base = file ? (void*)file + bpf_core_field_offset(file->f_path)
                : (void*)places + bpf_core_field_offset(places->pwd);
  }
  return name_path(namer, base);
}

// A socket has its peer only once connect() has succeeded.
static __always_inline __u64 name_given_address(struct namer* namer, struct task_struct* task,
                                                struct call* call) {
  struct file* file = file_of(task, call->arguments[0]);
  struct socket* socket = socket_of(file, BPF_CORE_READ(file, f_inode, i_mode));
  const char* given = (char*)call->arguments[1];
  struct object_name* name = &namer->name;
  if (!socket || bpf_probe_read_user(&name->family, sizeof name->family, given)) return 0;
  name->form = kPeerSocket;
  name->socket_type = BPF_CORE_READ(socket, type);
  __u64 size = (__u32)call->arguments[2] - sizeof name->family;
  barrier_var(size);
  if (name->family == kInetFamily || name->family == kInet6Family) {
    bpf_probe_read_user(&name->port, sizeof name->port, given + 2);
    if (name->family == kInetFamily) bpf_probe_read_user(name->address, 4, given + 4);
    if (name->family == kInet6Family) bpf_probe_read_user(name->address, 16, given + 8);
  } else if (name->family == kUnixFamily && size <= kLongestUnixAddress) {
    bpf_probe_read_user(namer->text, size, given + 2);
    take_given_text(namer, size);
  } else {
    return 0;
  }
  return name_address(namer);
}

// The object of an I/O call's first argument, or its path's. 0 if there is none to be had.
static __always_inline __u64 name_io_object(struct namer* namer, struct task_struct* task,
                                            struct call* call) {
  if (!namer) return 0;
  if (call->rule < kConnects) return name_file(namer, file_of(task, call->arguments[0]));
  if (call->rule == kConnects) return name_given_address(namer, task, call);
  const bool at = call->rule == kOnPathAt || call->rule == kOpensPathAt;
  return name_given_path(namer, task, at ? call->arguments[0] : kCurrentDirectory,
                         at ? call->arguments[1] : call->arguments[0]);
}

// The first file that an epoll has found ready; null if none.
static __always_inline struct file* first_ready_file(struct eventpoll* poller) {
  void* head = (void*)poller + bpf_core_field_offset(poller->rdllist);
  void* first = BPF_CORE_READ(poller, rdllist.next);
  if (!first || first == head) return 0;
  struct epitem* item = first - bpf_core_field_offset(((struct epitem*)0)->rdllink);
  return BPF_CORE_READ(item, ffd.file);
}
