package catalog

// Token lets its bearer use the API. Only its hash is kept.
type Token struct {
	Name string `json:"name"`
	Role string `json:"role"`
	Hash string `json:"hash"`
	// Expires is zero for never.
	Expires   int64  `json:"expires,omitempty"`
	CreatedBy string `json:"created_by"`

	CreatedAt, RevokedAt int64 `json:"-"`
}

// State returns "active", "expired" or "revoked".
func (t Token) State(now int64) string {
	switch {
	case t.RevokedAt != 0:
		return "revoked"
	case t.Expires != 0 && now >= t.Expires:
		return "expired"
	default:
		return "active"
	}
}

// TokenNamed returns the latest token of a name.
func (s *State) TokenNamed(name string) (Token, bool) {
	token, known := s.Tokens[s.tokenHashes[name]]
	return token, known
}

func (s *State) addToken(token Token, at int64) {
	delete(s.Tokens, s.tokenHashes[token.Name])
	token.CreatedAt = at
	s.Tokens[token.Hash], s.tokenHashes[token.Name] = token, token.Hash
}

func (s *State) revokeToken(name string, at int64) {
	if token, known := s.TokenNamed(name); known {
		token.RevokedAt = at
		s.Tokens[token.Hash] = token
	}
}
