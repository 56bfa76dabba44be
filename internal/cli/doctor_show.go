package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/value"
)

func (a *app) showFindings(exam *doctor.Exam) error {
	if !a.printing.forPeople() {
		return a.printing.print(findingsDocument(exam))
	}
	var text strings.Builder
	findings := exam.Findings()
	for i, f := range findings {
		if i == 0 || f.Level != findings[i-1].Level || f.Code != findings[i-1].Code {
			fmt.Fprintln(&text, strings.TrimSpace(fmt.Sprintf("%s [%s] %s", f.Level, f.Code, f.Advice())))
		}
		located := value.Error{Pos: f.Pos, Message: strings.ReplaceAll(f.Message, "\n", "\n    ")}
		fmt.Fprintln(&text, "  "+output.Safe(located.Error()))
		if i+1 == len(findings) || f.Level != findings[i+1].Level || f.Code != findings[i+1].Code {
			fmt.Fprintln(&text)
		}
	}
	fmt.Fprintf(&text, "State, pillar and reactor files: %d. Errors: %d. Warnings: %d. Undecided: %d.\n",
		exam.Files, exam.Count(doctor.Error), exam.Count(doctor.Warning), exam.Count(doctor.Undecided))
	_, err := io.WriteString(a.printing.to, text.String())
	return err
}

func findingsDocument(exam *doctor.Exam) *value.Map {
	document, findings := value.NewMap(), value.NewList()
	for _, f := range exam.Findings() {
		item := value.NewMap()
		item.Set("level", value.String(f.Level.String()))
		item.Set("code", value.String(f.Code))
		item.Set("file", value.String(f.Pos.File))
		item.Set("line", value.Int(f.Pos.Line))
		item.Set("message", value.String(f.Message))
		item.Set("advice", value.String(f.Advice()))
		findings.Items = append(findings.Items, item)
	}
	document.Set("findings", findings)
	document.Set("files", value.Int(exam.Files))
	document.Set("errors", value.Int(exam.Count(doctor.Error)))
	document.Set("warnings", value.Int(exam.Count(doctor.Warning)))
	document.Set("undecided", value.Int(exam.Count(doctor.Undecided)))
	return document
}
