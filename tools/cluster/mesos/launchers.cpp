// The `main` functions that Mesos 1.11.0's library lacks. Mesos's headers would need its whole build, so the few
// functions that are called are declared here by their linker names, and their objects are just room.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdio>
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
void appoint(void* detector, void* master) asm(APPOINT "RK6OptionINS_10MasterInfoEE");
void construct_command_flags(void* flags) asm(LAUNCH_COMMAND "5FlagsC1Ev");
void* flags_of_command(void* command) asm(LAUNCH_COMMAND "8getFlagsEv");
int execute_command(void* command) asm(LAUNCH_COMMAND "7executeEv");

// The library's Python binding, which never runs, refers to these.
void* python_none asm("_Py_NoneStruct");
void* python_exception asm("PyExc_Exception");
void* python_type_error asm("PyExc_TypeError");

// The library starts a master and its agents in one process, and appoints that master the leader. This takes the place
// of that appointment. With LEADER set, the process is an agent of another master, and its own master is a standby.
void appoint(void* detector, void* master) {
  if (const char* leader = std::getenv("LEADER")) {
    Room pid;
    construct_pid(&pid, leader);
    return appoint_by_pid(detector, &pid);
  }
  reinterpret_cast<decltype(&appoint)>(::dlsym(RTLD_NEXT, APPOINT "RK6OptionINS_10MasterInfoEE"))(detector, master);
}

namespace {

// A virtual base's offset lies three words before the table of virtual functions.
void* base_of(void* flags) { return static_cast<std::byte*>(flags) + (*static_cast<std::ptrdiff_t**>(flags))[-3]; }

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
