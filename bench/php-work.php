<?php
// Builds trees of objects, and prints them as HTML.
//
//     php-work.php ROUNDS
declare(strict_types=1);

final class Element {
    /** @param list<Element> $children */
    public function __construct(private string $text, private array $children) {}

    public static function tree(int $depth): self {
        $children = $depth > 0 ? [self::tree($depth - 1), self::tree($depth - 1)] : [];
        return new self("level <$depth>", $children);
    }

    public function html(): string {
        $inner = array_map(fn (self $child): string => $child->html(), $this->children);
        return sprintf('<li>%s<ul>%s</ul></li>', htmlspecialchars($this->text), implode($inner));
    }
}

for ($round = 0; $round < (int) $argv[1]; ++$round) Element::tree(10)->html();
