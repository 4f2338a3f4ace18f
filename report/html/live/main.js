import { byId } from '../page/dom.js';
import { LivePage } from './live.js';

// In place of a profile, the server puts the breakdown to open with.
new LivePage(byId('profile').textContent ?? '');
