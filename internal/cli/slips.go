package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func unknownCommand(root *cobra.Command, word string) error {
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	if meant, ok := value.Suggest(word, names); ok {
		return exit(exitUsage, "natron: unknown command %q; did you mean %q?", word, meant)
	}
	return usageError("unknown command %q", word)
}

// flagError goes by the words before a wrong flag, which may hold the real mistake.
func flagError(command *cobra.Command, err error) error {
	_, unknown := errors.AsType[*pflag.NotExistError](err)
	switch words := command.Flags().Args(); {
	case !command.HasParent() && len(words) > 0:
		return unknownCommand(command, words[0])
	case unknown && command.Name() == "exec" && len(words) > 2:
		return usageError("%v; if it is part of an argument, quote the whole of that, as in cmd.run 'uname -m'", err)
	}
	return usageError("%v", err)
}

// withQuotingAdvice explains a target that matches nothing because the shell has put file names in its place.
func withQuotingAdvice(err error, target string) error {
	if rpc.CodeOf(err) != pb.ErrorCode_ERROR_CODE_NO_MATCH {
		return err
	}
	if _, missing := os.Lstat(target); missing == nil {
		return fmt.Errorf("%w The target %q is a file here: quote a glob, as in '*'", err, target)
	}
	return err
}
