// The `main` functions that Mesos 1.11.0's library lacks. Mesos's headers would need its whole build, so the few
// functions that are called are declared here by their linker names, and their objects are just room.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <string>

// Room for any of the objects. Being large, it is returned as they are: through a hidden pointer.
struct alignas(16) Room {
  std::array<std::byte, 8192> bytes{};
};

// Stout's Option<std::string>, holding a value.
struct Some {
  int state = 0;
  std::string value;
};

#define OPTIONAL_STRING "RK6OptionINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEE"
#define APPOINT "_ZN5mesos6master8detector24StandaloneMasterDetector7appointE"
#define LAUNCH_COMMAND "_ZN5mesos8internal5slave24MesosContainerizerLaunch"

bool initialize_libprocess(const Some& delegate, const Some& write_realm,
                           const Some& read_realm) asm("_ZN7process10initializeE" OPTIONAL_STRING "S9_S9_");
Room load_flags(void* flags, const Some& prefix, int count, char** words, bool unknowns,
                bool duplicates) asm("_ZN5flags9FlagsBase4loadE" OPTIONAL_STRING "iPKPKcbb");
void construct_cluster_flags(void* flags) asm("_ZN5mesos8internal5local5FlagsC1Ev");
Room launch_cluster(void* flags,
                    void* allocator) asm("_ZN5mesos8internal5local6launchERKNS1_5FlagsEPNS_9allocator9AllocatorE");
void construct_pid(void* pid, const char* text) asm("_ZN7process4UPIDC1EPKc");
void appoint_by_pid(void* detector, void* pid) asm(APPOINT "RKN7process4UPIDE");
void construct_command_flags(void* flags) asm(LAUNCH_COMMAND "5FlagsC1Ev");
void* flags_of_command(void* command) asm(LAUNCH_COMMAND "8getFlagsEv");
int execute_command(void* command) asm(LAUNCH_COMMAND "7executeEv");

// The library's Python binding, which never runs, refers to these.
void* python_none asm("_Py_NoneStruct");
void* python_exception asm("PyExc_Exception");
void* python_type_error asm("PyExc_TypeError");

namespace {

void appoint_other_master(void* detector) {
  Room pid;
  construct_pid(&pid, std::getenv("LEADER"));
  appoint_by_pid(detector, &pid);
}

// The library starts a master and its agents in one process, and appoints that master the leader. After this it
// appoints the one in LEADER, so the process is an agent of that, and its own master is a standby. The library binds
// its own calls when it is linked, which leaves only a jump written over the function's start.
void follow_other_master() {
  auto* const start = static_cast<char*>(::dlsym(RTLD_DEFAULT, APPOINT "RK6OptionINS_10MasterInfoEE"));
  const auto target = std::bit_cast<std::array<char, 8>>(&appoint_other_master);
  const std::string jump = "\x48\xb8" + std::string(target.begin(), target.end()) + "\xff\xe0";  // Through rax.
  const size_t into_page = reinterpret_cast<size_t>(start) % ::getpagesize();
  if (::mprotect(start - into_page, into_page + jump.size(), PROT_READ | PROT_WRITE | PROT_EXEC) != 0) std::abort();
  jump.copy(start, jump.size());
}

// FlagsBase is the second virtual base, whose offset lies four words before the table of virtual functions.
void* base_of(void* flags) { return static_cast<std::byte*>(flags) + (*static_cast<std::ptrdiff_t**>(flags))[-4]; }

// `mesos-containerizer launch FLAGS`
int launch_container(int count, char** words) {
  Room command;
  // Its flags follow its base class, which has this size and goes unused.
  void* const flags = command.bytes.data() + 224;
  construct_command_flags(flags);
  load_flags(flags_of_command(&command), {.value = "MESOS_CONTAINERIZER_"}, count, words, false, false);
  return execute_command(&command);
}

// All flags come from MESOS_* variables.
[[noreturn]] void run_daemons(char** words) {
  if (std::getenv("LEADER") != nullptr) follow_other_master();
  Room flags;
  construct_cluster_flags(&flags);
  load_flags(base_of(&flags), {.value = "MESOS_"}, 1, words, true, false);
  initialize_libprocess({.value = "master"}, {.value = "mesos-master-readwrite"}, {.value = "mesos-master-readonly"});
  launch_cluster(&flags, nullptr);
  for (;;) ::pause();
}

}  // namespace

int main(int count, char** words) {
  if (count > 1) return launch_container(count - 1, words + 1);
  run_daemons(words);
}
