// Package file manages files, folders and links.
//
// Every change goes through safefile. A state that edits text does nothing on its second run, and
// no state writes anything in place of data that is missing.
package file

import (
	"io/fs"
	"os"

	"github.com/natron-fleet/natron/internal/execution"
)

const onWindows = "win_owner win_perms win_deny_perms win_inheritance win_perms_reset"

// Module lists the package's functions and states.
func Module() execution.Module { return execution.Module{Functions: functions(), States: states()} }

func states() []*execution.State {
	return []*execution.State{
		execution.DefineState("file.managed", "Gives a file its content, owner and mode.", managed).Wary().
			Ignoring("keep_source use_etag encoding_errors file_mode env " + onWindows).Refusing("attrs selinux"),
		execution.DefineState("file.serialize", "Writes data to a file as YAML or JSON.", serialize).
			Ignoring("encoding_errors env").Refusing("deserializer_opts"),
		execution.DefineState("file.accumulated", "Adds text to a list for a later template or block of a file.", accumulated),
		execution.DefineState("file.directory", "Makes a folder, and sets its owner and mode.", directory).Ignoring(onWindows),
		execution.DefineState("file.recurse", "Copies a folder from the file server.", recurse).Ignoring("keep_source sym_mode env " + onWindows),
		execution.DefineState("file.absent", "Removes a file, a link, or a folder with all that is in it.", absent),
		execution.DefineState("file.exists", "Fails unless a path exists.", exists),
		execution.DefineState("file.missing", "Fails if a path exists.", missing),
		execution.DefineState("file.symlink", "Makes a symbolic link.", symlink).Ignoring("atomic disallow_copy_and_unlink " + onWindows),
		execution.DefineState("file.touch", "Sets a file's times, and makes it if need be.", touch),
		execution.DefineState("file.mknod", "Makes a device or a named pipe.", mknod),
		execution.DefineState("file.copy", "Copies a file or folder on the minion.", copyState),
		execution.DefineState("file.rename", "Moves a file or folder on the minion.", rename),
		execution.DefineState("file.replace", "Replaces what a regular expression matches.", replace),
		execution.DefineState("file.line", "Ensures, inserts, replaces or deletes a line.", line),
		execution.DefineState("file.append", "Adds text to the end of a file that lacks it.", appendState),
		execution.DefineState("file.prepend", "Adds text to the start of a file that lacks it.", prependState),
		execution.DefineState("file.comment", "Comments out the lines that match.", comment),
		execution.DefineState("file.uncomment", "Uncomments the lines that match.", uncomment),
		execution.DefineState("file.blockreplace", "Keeps the text between two marker lines.", blockreplace),
		execution.DefineState("file.keyvalue", "Sets keys in a file of key and value lines.", keyvalue).Refusing("search_only"),
		execution.DefineState("file.patch", "Applies a patch with the host's patch program.", patch).Refusing("reject_file"),
	}
}

func functions() []*execution.Function {
	return []*execution.Function{
		execution.Define("file.file_exists", "Says whether a path leads to a regular file.", isKind(os.Stat, 0)),
		execution.Define("file.directory_exists", "Says whether a path leads to a folder.", isKind(os.Stat, fs.ModeDir)),
		execution.Define("file.is_link", "Says whether a path is a symbolic link.", isKind(os.Lstat, fs.ModeSymlink)),
		execution.Define("file.is_blkdev", "Says whether a path leads to a block device.", isKind(os.Stat, fs.ModeDevice)),
		execution.Define("file.access", "Says whether a path exists (f), or can be read (r), written (w) or run (x).", access),
		execution.Define("file.dirname", "Returns a path without its last name.", dirname),
		execution.Define("file.basename", "Returns a path's last name.", basename),
		execution.Define("file.normpath", "Returns a path in its shortest form.", normpath),
		execution.Define("file.join", "Joins parts of a path.", join),
		execution.Define("file.read", "Returns a file's content.", read),
		execution.Define("file.readdir", "Lists a folder.", readdir),
		execution.Define("file.readlink", "Returns where a link leads.", readlink),
		execution.Define("file.stats", "Describes a file.", stats),
		execution.Define("file.get_mode", "Returns a file's mode.", oneStat("mode")),
		execution.Define("file.get_user", "Returns a file's owner.", oneStat("user")),
		execution.Define("file.get_group", "Returns a file's group.", oneStat("group")),
		execution.Define("file.get_uid", "Returns the number of a file's owner.", oneStat("uid")),
		execution.Define("file.get_gid", "Returns the number of a file's group.", oneStat("gid")),
		execution.Define("file.user_to_uid", "Returns a user's number.", userToUID),
		execution.Define("file.group_to_gid", "Returns a group's number.", groupToGID),
		execution.Define("file.get_hash", "Returns a file's hash.", getHash),
		execution.Define("file.get_sum", "Returns a file's hash.", getHash),
		execution.Define("file.check_hash", "Says whether a file has a hash.", checkHash),
		execution.Define("file.get_source_sum", "Returns the hash that a source should have.", sourceSum),
		execution.Define("file.search", "Says whether a regular expression matches in a file.", search),
		execution.Define("file.contains", "Says whether a file contains a text.", contains),
		execution.Define("file.contains_regex", "Says whether a file exists and a regular expression matches in it.", containsRegex),
		execution.DefineWithCode("file.grep", "Runs grep on the files that a glob matches, with any further arguments as its options.", grep),
		execution.Define("file.find", "Finds files, and may delete them.", find),
		execution.Define("file.write", "Replaces a file with lines.", writeLines("Wrote", func(_, lines string) string { return lines })),
		execution.Define("file.append", "Adds lines to the end of a file.", writeLines("Wrote", ifNotFound{Append: true}.add)),
		execution.Define("file.prepend", "Adds lines to the start of a file.", writeLines("Prepended", ifNotFound{Prepend: true}.add)),
		execution.Define("file.replace", "Replaces what a regular expression matches, and returns the diff.", replaceFunction),
		execution.Define("file.line", "Edits a line, and returns the diff.", lineFunction),
		execution.Define("file.comment", "Comments out the lines that match, and returns the diff.", toggleFunction(comment)),
		execution.Define("file.uncomment", "Uncomments the lines that match, and returns the diff.", toggleFunction(uncomment)),
		execution.Define("file.set_mode", "Sets a file's mode.", setMode),
		execution.Define("file.chown", "Sets a file's owner and group.", chown(true)),
		execution.Define("file.lchown", "Sets a link's own owner and group.", chown(false)),
		execution.Define("file.chgrp", "Sets a file's group.", chgrp),
		execution.Define("file.mkdir", "Makes a folder and its parents.", mkdir),
		execution.Define("file.makedirs", "Makes the folder that a path lies in.", makedirs),
		execution.Define("file.remove", "Removes a file, or a folder with all that is in it.", remove),
		execution.Define("file.touch", "Sets a file's times, and makes it if need be.", touchFunction),
		execution.Define("file.symlink", "Makes a symbolic link.", symlinkFunction),
		execution.Define("file.copy", "Copies a file or folder with its owner and mode.", copyFunction),
		execution.Define("file.move", "Moves a file or folder.", moveFunction),
		execution.Define("file.rename", "Renames a file or folder within one file system.", renameFunction),
	}
}
