package kelsontest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// held is a running `kelson hold`.
type held struct {
	described
	Folder string
	// The server ends when this is closed, so the garbage collector must not get it.
	input io.Closer
}

func command(arguments ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("KELSON"), "kelson"))
	if err != nil {
		const advice = "in kelson's source, run `cargo install --locked --path crates/kelson`, or set KELSON to its path"
		return nil, fmt.Errorf("there is no kelson program: %s (%w)", advice, err)
	}
	return exec.Command(path, arguments...), nil
}

func run(arguments ...string) (string, error) {
	program, err := command(arguments...)
	if err != nil {
		return "", err
	}
	var log bytes.Buffer
	program.Stderr = &log
	output, err := program.Output()
	if err != nil {
		return "", fmt.Errorf("%s (%w)", bytes.TrimSpace(log.Bytes()), err)
	}
	return string(output), nil
}

func hold(flags []string) (*held, error) {
	server, err := command(append([]string{"hold"}, flags...)...)
	if err != nil {
		return nil, err
	}
	var log bytes.Buffer
	// In its own session, it outlasts a Ctrl-C in a debugger. It ends with this process all the same.
	server.Stderr, server.SysProcAttr = &log, &syscall.SysProcAttr{Setsid: true}
	input, err := server.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := server.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(output).ReadBytes('\n')
	if err != nil {
		err = server.Wait()
		return nil, fmt.Errorf("%s (%v)", bytes.TrimSpace(log.Bytes()), err)
	}
	started := &held{input: input}
	return started, json.Unmarshal(line, started)
}
