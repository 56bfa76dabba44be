package manualtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"mvdan.cc/sh/v3/syntax"

	"github.com/natron-fleet/natron/internal/testenv"
)

const repository = "../.."

var (
	excuseComment = regexp.MustCompile(`^\s*<!-- not run: (\S.*) -->\s*$`)
	// fileHeading is the comment with which a YAML block starts each of its files.
	fileHeading = regexp.MustCompile(`(?m)^# (.+)\n`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// page is one Markdown file.
type page struct {
	// path starts at the top of the repository.
	path         string
	examples     []*example
	spans, links []snippet
	anchors      []string
}

// snippet is some of a page's text, with its FILE:LINE.
type snippet struct{ place, text string }

// example is one command or file of a fenced block, or else the whole block.
type example struct {
	snippet
	language string
	// block is the line on which the block starts.
	block int
	// file is the heading of a file.
	file   string
	excuse string
	used   bool
}

// manual reads every page.
func manual(tb testing.TB) (pages []*page) {
	for _, path := range append(testenv.Must(filepath.Glob(repository+"/docs/*.md")), repository+"/README.md") {
		pages = append(pages, readPage(tb, testenv.Must(filepath.Rel(repository, path))))
	}
	return pages
}

func sourceOf(path string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(repository, path))))
}

func readPage(tb testing.TB, path string) *page { return parsePage(tb, path, sourceOf(path)) }

func parsePage(tb testing.TB, path, markdown string) *page {
	p, source := &page{path: path}, []byte(markdown)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err := ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		line := 1 + bytes.Count(source[:max(0, node.Pos())], []byte("\n"))
		switch node := node.(type) {
		case *ast.Heading:
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(wordsOf(node, source)), ""), " ", "-"))
		case *ast.Link:
			p.links = append(p.links, p.at(line, string(node.Destination)))
		case *ast.Image:
			p.links = append(p.links, p.at(line, string(node.Destination)))
		case *ast.CodeSpan:
			p.spans = append(p.spans, p.at(line, strings.ReplaceAll(wordsOf(node, source), "\n", " ")))
		case *ast.CodeBlock:
			return ast.WalkStop, fmt.Errorf("%s:%d: an example must be fenced", path, line)
		case *ast.FencedCodeBlock:
			return ast.WalkContinue, p.addBlock(node, line, source)
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

func (p *page) at(line int, text string) snippet {
	return snippet{fmt.Sprintf("%s:%d", p.path, line), text}
}

func wordsOf(node ast.Node, source []byte) (words string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOf(child, source)
	}
	return words
}

func (p *page) addBlock(node *ast.FencedCodeBlock, line int, source []byte) error {
	block, body := example{language: string(node.Language(source)), block: line}, string(node.Lines().Value(source))
	if comment, ok := node.PreviousSibling().(*ast.HTMLBlock); ok {
		if match := excuseComment.FindSubmatch(comment.Lines().Value(source)); match != nil {
			block.excuse = string(match[1])
		}
	}
	add := func(start, end int, file string) {
		part := block
		part.snippet, part.file = p.at(line+1+strings.Count(body[:start], "\n"), body[start:end]), file
		p.examples = append(p.examples, &part)
	}
	switch headings := fileHeading.FindAllStringSubmatchIndex(body, -1); {
	case block.language == "sh":
		script, err := syntax.NewParser().Parse(strings.NewReader(body), p.at(line, "").place)
		if err != nil {
			return err
		}
		for _, command := range script.Stmts {
			add(int(command.Pos().Offset()), int(command.End().Offset()), "")
		}
	case block.language == "yaml" && len(headings) > 0 && headings[0][0] == 0:
		for i, heading := range headings {
			end := len(body)
			if i+1 < len(headings) {
				end = headings[i+1][0]
			}
			add(heading[0], end, body[heading[2]:heading[3]])
		}
	default:
		add(0, len(body), "")
	}
	return nil
}

// leftOut names what no walk has used and no comment excuses, and each comment that excuses nothing.
func (p *page) leftOut() (problems []string) {
	needsExcuse := map[int]bool{}
	for _, e := range p.examples {
		if e.used || e.language == "go" {
			continue
		}
		if needsExcuse[e.block] = true; e.excuse == "" {
			problems = append(problems, fmt.Sprintf("%s: no walk uses %.60q: add it to the page's, or put <!-- not run: WHY --> before its block", e.place, e.text))
		}
	}
	for _, e := range p.examples {
		if e.excuse != "" && !needsExcuse[e.block] {
			problems = append(problems, e.place+": its block is marked as not run, but is")
		}
	}
	return problems
}
