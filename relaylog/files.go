package relaylog

import (
	"cmp"
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// File describes one stored file.
type File struct {
	Generation GenerationNumber
	Name       string
	Size       binlog.Offset // of its whole transactions
	Modified   time.Time     // when it was closed; zero for the newest
	Remote     bool          // only the archive holds it

	segment *segment // spares a search by name
}

// Path is the file's place in the data folder.
func (f File) Path() string { return f.Generation.String() + "/" + f.Name }

// QualifiedName tells the file from those of other generations. It is accepted
// wherever a name is.
func (f File) QualifiedName() string { return f.Generation.String() + "-" + f.Name }

// Files lists the stored files, oldest first.
func (l *Log) Files() []File {
	return describe(l.view().segments)
}

func describe(segments []*segment) []File {
	files := make([]File, len(segments))
	for i, s := range segments {
		files[i] = s.describe()
	}
	return files
}

// Listing returns the files, oldest first, each under a name that is its alone:
// the plain one, unless a later generation has taken that.
func (l *Log) Listing() (files []File, names []string) {
	files = l.Files()
	names = make([]string, len(files))
	for i, f := range files {
		if names[i] = f.Name; f.Generation < files[len(files)-1].Generation {
			names[i] = l.listedName(f)
		}
	}
	return files, names
}

func (l *Log) listedName(f File) string {
	if same := l.named(0, f.Name); len(same) > 0 && same[len(same)-1].generation > f.Generation {
		return f.QualifiedName()
	}
	return f.Name
}

// Find returns a file and its name in Listing. It takes that name, a qualified
// one, or "" for the oldest file.
func (l *Log) Find(name string) (_ File, listed string, found bool) {
	same := l.named(0, name)
	if segments := l.view().segments; name == "" {
		same = segments[:min(1, len(segments))]
	} else if len(same) == 0 {
		same = l.named(cutGeneration(name, "-"))
	}
	if len(same) == 0 {
		return File{}, "", false
	}
	f := same[len(same)-1].describe()
	return f, l.listedName(f), true
}

// named returns the files of that name, oldest first, in one generation or in all if it is 0.
func (l *Log) named(generation GenerationNumber, name string) []*segment {
	l.publishing.Lock()
	same := l.byName[name]
	l.publishing.Unlock()
	if generation == 0 {
		return same
	}
	if i := slices.IndexFunc(same, func(s *segment) bool { return s.generation == generation }); i >= 0 {
		return same[i : i+1]
	}
	return nil
}

// nameIndex finds the files of the present view. Its slices never change.
type nameIndex map[string][]*segment

func (x nameIndex) add(segments ...*segment) {
	for _, s := range segments {
		same := append(slices.Clip(x[s.name]), s)
		slices.SortFunc(same, func(a, b *segment) int { return cmp.Compare(a.generation, b.generation) })
		x[s.name] = same
	}
}

func (x nameIndex) remove(segments ...*segment) {
	for _, s := range segments {
		if x[s.name] = slices.DeleteFunc(slices.Clone(x[s.name]), func(t *segment) bool { return t == s }); len(x[s.name]) == 0 {
			delete(x, s.name)
		}
	}
}
