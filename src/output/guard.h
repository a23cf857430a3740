// The write guard, which every written file passes through the hooks in base/file_guard.h. It knows
// files by device and inode, so links and other spellings of a path make no difference.
//
// No output replaces an input of the run, unless with the same bytes, nor a file that another run
// holds. An output that the command line names also replaces no file of another kind.
#pragma once

#include "base/error.h"
#include "core/lists.h"
#include "output/file_kind.h"

typedef struct {
    const char *path;
    const char *option; // that names it, for messages
    FileKind kind;      // of what is to be written
} GuardedOutput;

typedef struct {
    TextList inputs;
    const GuardedOutput *outputs; // files, not folders
    int output_count;
    bool may_overwrite;    // lifts every rule but the locks
    bool offers_overwrite; // the command takes --overwrite, so messages may advise it
    bool writes_only_new;  // no output exists yet, so the inputs that follow need not be recorded
} GuardPlan;

// Checks the named outputs, and guards the process until guard_stop, which must follow either way.
// The plan's strings and outputs must last until then.
bool guard_start(const GuardPlan *plan, Error *error);
void guard_stop(void);
